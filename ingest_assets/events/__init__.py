"""Cleaning, the watermark rules and impressions."""
