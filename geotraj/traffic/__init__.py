"""The questions that follow mining: crossings of gates, deviations, and profiles."""
