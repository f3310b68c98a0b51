import jax
import jax.numpy as jnp


@jax.jit
def step(weights, inputs):
    loss, slope = jax.value_and_grad(lambda w: jnp.mean(jnp.tanh(inputs @ w) ** 2))(weights)
    return weights - 0.1 * slope, loss


inputs = jax.random.normal(jax.random.key(0), (256, 128))
weights = jax.random.normal(jax.random.key(1), (128, 64))
for _ in range(10):
    weights, loss = step(weights, inputs)
print(jax.default_backend(), f"{float(loss):.4f}")
