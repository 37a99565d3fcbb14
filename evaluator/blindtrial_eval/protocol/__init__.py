"""What passes between an agent and its lanes: tasks, frames and action logs."""
