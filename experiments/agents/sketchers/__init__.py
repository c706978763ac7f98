"""Agents that draw."""
