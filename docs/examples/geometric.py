"""A PyTorch Geometric model on env.graph. It needs `pip install torch-geometric`."""

import torch
from torch_geometric.nn import HeteroConv, SAGEConv

import hetero_tsc
from hetero_agents import Incidence

env = hetero_tsc.SignalEnv("grid:3x3", duration=300, trips=True)
graph = env.graph
movements = torch.arange(len(graph.movements))
edges = {
    ("lane_groups", "feeds", "movements"): torch.stack([torch.tensor(graph.source), movements]),
    ("lane_groups", "drains", "movements"): torch.stack([torch.tensor(graph.target), movements]),
}
# Two scores per movement, from weights that are not trained here.
model = HeteroConv({relation: SAGEConv((-1, -1), 2) for relation in edges})
incidence = Incidence(graph)

observation, _ = env.reset(seed=0)
is_over = False
while not is_over:
    nodes = {kind: torch.tensor(observation[kind]) for kind in ("lane_groups", "movements")}
    scores = model(nodes, edges)["movements"].detach().numpy()
    action = incidence.greedy(incidence.logits(scores), observation)
    observation, _, _, is_over, _ = env.step(action)
print(f"delay: {env.metrics().delay_s:.1f} s")
