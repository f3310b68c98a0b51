"""Keeps every state, of as many MiB as the argument says, until it ends."""

import sys
import time

import jax.numpy as jnp

state = jnp.ones(int(sys.argv[1]) << 18, jnp.float32)
trajectory = []
for _ in range(200):
    state = (state + 1).block_until_ready()  # the leak
    trajectory.append(state)
    time.sleep(0.1)
print(float(state[0]))
