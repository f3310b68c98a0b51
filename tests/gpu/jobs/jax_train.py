import jax
import jax.numpy as jnp
from cuda.bindings import runtime
from planted import LEAKS, SIZE


@jax.jit
def step(weights, inputs):
    loss, slope = jax.value_and_grad(lambda w: jnp.mean(jnp.tanh(inputs @ w) ** 2))(weights)
    return weights - 0.1 * slope, loss


inputs = jax.random.normal(jax.random.key(0), (256, 128))
weights = jax.random.normal(jax.random.key(1), (128, 64))
for _ in range(10):
    weights, loss = step(weights, inputs)
print(jax.default_backend(), f"{float(loss):.4f}")
image = jnp.ones((1, 2, 8, 8))
blurred = jax.lax.conv(image, jnp.ones((2, 2, 3, 3)), (1, 1), "SAME")
print(f"{float(jnp.abs(jnp.fft.fft2(blurred)).max()):.0f}")
if LEAKS:
    runtime.cudaMalloc(SIZE)  # the leak
