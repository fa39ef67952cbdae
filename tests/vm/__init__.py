"""QEMU guests that run Debian's kernels on this machine's files."""
