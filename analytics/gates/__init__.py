"""The tells of each gate and of the whole queue. In every frame here, a null `gate` is the whole queue."""
