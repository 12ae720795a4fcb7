"""The lab: the real daemons and eBPF programs on network namespaces of one machine."""
