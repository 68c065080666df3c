"""The benchmark. tests/bench/run starts it; docs/performance.md has the method."""
