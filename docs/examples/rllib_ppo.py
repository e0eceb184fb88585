"""RLlib's multi-agent PPO, with one policy for all lights. It needs `pip install 'ray[rllib]'`."""

import ray
from pettingzoo.utils import BaseParallelWrapper
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv
from ray.tune import register_env

import hetero_tsc


class WithoutMasks(BaseParallelWrapper):
    """RLlib's default module takes a plain array. The env replaces a masked action anyway."""

    def observation_space(self, agent):
        return self.env.observation_space(agent)["observation"]

    def reset(self, seed=None, options=None):
        observations, infos = self.env.reset(seed, options)
        return {agent: seen["observation"] for agent, seen in observations.items()}, infos

    def step(self, actions):
        observations, *rest = self.env.step(actions)
        return {agent: seen["observation"] for agent, seen in observations.items()}, *rest


def make_env(_):
    env = hetero_tsc.parallel_env("grid:2x3", interval=10, duration=500, demand_scale=0.7)
    return ParallelPettingZooEnv(WithoutMasks(hetero_tsc.FlatPadded(env)))


ray.init(include_dashboard=False)
register_env("signals", make_env)
algorithm = (
    PPOConfig()
    .environment("signals")
    .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
    .rl_module(model_config=DefaultModelConfig(fcnet_hiddens=[64], vf_share_layers=False))
    .env_runners(num_env_runners=1)
    .reporting(metrics_num_episodes_for_smoothing=10)
    .training(train_batch_size_per_learner=500, num_epochs=4, lr=1e-3, gamma=0.8, lambda_=0.7)
    .debugging(seed=0)
    .build_algo()
)
for iteration in range(1, 9):
    result = algorithm.train()
    print(f"iteration {iteration}: return {result['env_runners']['episode_return_mean']:.1f}")
algorithm.stop()
