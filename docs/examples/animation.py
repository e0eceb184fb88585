"""Makes the README's animation: the shipped policy on a network that it was not trained on."""

from PIL import Image

import hetero_tsc
from hetero_agents import load_policy

env = hetero_tsc.parallel_env("random:1012", duration=300, render_mode="rgb_array")
agent, frames = load_policy(), []
observations, _ = env.reset(seed=0)
agent.reset(env.graph)
while env.agents:
    observations, *_ = env.step(agent.act(observations))
    frames.append(Image.fromarray(env.render()))
first, *others = frames[60:]
first.save("animation.gif", save_all=True, append_images=others, duration=160, loop=0)
