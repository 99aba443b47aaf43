"""Dural sac and disc measurements on lumbar MRI."""
