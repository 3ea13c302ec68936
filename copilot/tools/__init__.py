"""The tools, and the executor that is the only way to run one."""
