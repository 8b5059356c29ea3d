"""Work that changes the store: import, build, refresh and compaction."""
