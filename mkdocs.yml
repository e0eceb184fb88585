site_name: hetero-tsc
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
nav:
  - index.md
  - your-network.md
  - environment.md
  - phases.md
  - agents.md
  - policy.md
  - other-learners.md
  - sweeps.md
  - cluster.md
  - paper.md
  - benchmarks.md
  - speed.md
  - sumo-rl.md
  - architecture.md
  - api.md
