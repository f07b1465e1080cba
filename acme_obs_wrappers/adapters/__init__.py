"""Bridges to Gym, Gymnasium, Atari and DrQ-v2."""
