"""The HBase commands, against a real HBase and judged by its Java client."""
