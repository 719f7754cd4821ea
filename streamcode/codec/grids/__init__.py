"""Values as whole cells of a grid, and the encoder's surveys that choose one."""
