// The three kernels of the search, compiled together for one METRIC, with or without GAPS.
#include "pack.cuh"
#include "screen.cuh"
#include "recheck.cuh"
