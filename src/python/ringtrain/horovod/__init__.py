"""Replacements for Horovod's modules. Only ringtrain.horovod.torch exists."""
