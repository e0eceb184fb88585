"""Stable-Baselines3's MaskablePPO on one junction. It needs `pip install sb3-contrib`."""

from sb3_contrib import MaskablePPO

from hetero_tsc import SingleJunction

env = SingleJunction("grid:2x3", coverage=0.5, demand_scale=0.7, duration=600, trips=True)
model = MaskablePPO("MlpPolicy", env, n_steps=512, gamma=0.9, learning_rate=1e-3, seed=0)


def delay():
    observation, _ = env.reset(seed=1)
    is_over = False
    while not is_over:
        action, _ = model.predict(observation, action_masks=env.action_masks(), deterministic=True)
        observation, _, _, is_over, _ = env.step(action)
    return env.metrics().delay_s


print(f"delay before: {delay():.1f} s")
model.learn(6000)
print(f"delay after: {delay():.1f} s")
