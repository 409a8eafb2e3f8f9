// The scores of metrics.py, built up one feature at a time. Cosine is the squared chord between directions.
#pragma once
#include "common.cuh"

enum Metric { EUCLIDEAN, MANHATTAN, COSINE, CHEBYSHEV };

constexpr bool SQUARED = METRIC == EUCLIDEAN || METRIC == COSINE;
[[maybe_unused]] constexpr double RIGHT_ANGLE = 2;  // the cosine score of a zero vector

template <class T>
__device__ T add_difference(T score, T difference) {
  if (SQUARED) return fma(difference, difference, score);
  return METRIC == MANHATTAN ? score + fabs(difference) : fmax(score, fabs(difference));
}

// The size of a difference, or 0 for the NaN that a missing value leaves.
template <class T>
__device__ T if_present(T difference) {
  return fmax(fabs(difference), T(0));
}

template <class T>
__device__ T team_score(Team team, T score) {
  return team.reduce(score, [](T a, T b) { return METRIC == CHEBYSHEV ? fmax(a, b) : a + b; });
}
