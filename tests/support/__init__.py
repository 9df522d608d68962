"""What the tests share: running drover, sample trees, and proxies that inject faults."""
