"""What reports and replays show of leader-follower flight."""
