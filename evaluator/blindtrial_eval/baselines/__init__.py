"""The reference agents, and finding an agent by its name."""

# For each name, `module:Name`. They are imported on use, because most need Numba.
REFERENCE = {
    "random": "blindtrial_eval.baselines.random_agent:Random",
    "sarsa": "blindtrial_eval.baselines.sarsa:Sarsa",
    "adaptive-sarsa": "blindtrial_eval.baselines.adaptive_sarsa:AdaptiveSarsa",
    "baseline-sarsa": "blindtrial_eval.baselines.informed_sarsa:BaselineSarsa",
    "cheater-sarsa": "blindtrial_eval.baselines.informed_sarsa:CheaterSarsa",
    "neat": "blindtrial_eval.baselines.neat:Neat",
    "helicopter-controller": "blindtrial_eval.baselines.fixed_policies:HelicopterController",
    "keepaway-hold": "blindtrial_eval.baselines.fixed_policies:KeepawayHold",
    "keepaway-hand-coded": "blindtrial_eval.baselines.fixed_policies:KeepawayHandCoded",
    "keepaway-sarsa": "blindtrial_eval.baselines.keepaway_sarsa:KeepawaySarsa",
    "keepaway-neat": "blindtrial_eval.baselines.keepaway_neat:KeepawayNeat",
}
