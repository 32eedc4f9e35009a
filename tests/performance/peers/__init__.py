"""The workloads as a competent user would write them in other frameworks."""
