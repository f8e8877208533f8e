"""From files and frames to the measurements that will be fitted."""
