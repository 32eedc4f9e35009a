"""Pages, comparisons and the portability figure from Tributary results files."""
