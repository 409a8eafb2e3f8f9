// Ranks in float64, from the raw rows, the units that float32 cannot rule out.
#pragma once
#include "forms.cuh"
#include "pack.cuh"

struct Match {
  double score;
  int unit;

  __device__ bool beats(Match other) const {
    return score < other.score || (score == other.score && unit < other.unit);
  }
};

struct BestTwo {
  Match first, second;

  __device__ void add(Match match) {
    if (match.beats(first)) {
      second = first;
      first = match;
    } else if (match.beats(second)) {
      second = match;
    }
  }
};

__device__ inline double exact_score(Team team, const ScaledRow &row, const double *point) {
  const double row_length = METRIC == COSINE ? length_where_present(team, row, row) : 1;
  const double point_length = METRIC == COSINE ? length_where_present(team, point, row) : 1;
  if (point_length == 0) return RIGHT_ANGLE;
  double score = 0;
  for (int k = team.lane(); k < row.table.features; k += team.size)
    score = add_difference(score, if_present(row[k] / row_length - point[k] / point_length));
  return team_score(team, score);
}

// The screen's score for the row's `count`-th best group, or -INF if it could not judge some unit.
__device__ inline float screened_score(Team team, const float *best, const float *runner_up, int buckets,
                                       int count) {
  float first = INF, second = INF;
  for (int bucket = team.lane(); bucket < buckets; bucket += team.size) {
    second = fminf(fminf(second, runner_up[bucket]), fmaxf(first, best[bucket]));
    first = fminf(first, best[bucket]);
  }
  const float least = team.least(first);
  if (count == 1 || least == -INF) return least;
  return team.least(team.lane() == lowest_bit(team.vote(first == least)) ? second : first);
}

// A team for each row. `space` holds the offsets and the factors.
extern "C" __global__ void __launch_bounds__(TILE_ROWS, METRIC == COSINE ? 4 : 6)
recheck(const void *values, int is_double, int rows, int features, const double *space, double zoom,
        const float *packed_rows, int row_pitch, const float *row_norms, const unsigned char *kinds,
        const double *points, const float *packed_units, int unit_pitch, int units, int buckets,
        const float *best, const float *runner_up, const int *best_group, int count, int *nearest,
        double *distances) {
  const Team team{GROUP};
  const int index = (blockIdx.x * blockDim.x + threadIdx.x) / GROUP;
  if (index >= rows) return;
  const ScaledRow row{{values, is_double, features}, index, space, space + features};
  const int kind = kinds[index], depth = packed_depth(features);
  const Rounding rounding(row_norms[index], depth);
  const size_t first_cell = size_t(index) * buckets;
  best += first_cell, runner_up += first_cell, best_group += first_cell;

  BestTwo found{{kind == ZERO ? RIGHT_ANGLE : INF, 0}, {INF, 1}};
  // No unit that is wanted lies farther than this. It falls as exact scores come in.
  float reach = ScreenForm::farthest(screened_score(team, best, runner_up, buckets, count), rounding);

  // Each lane scores one unit again, more finely; those still in reach go to float64, the best first.
  auto visit = [&](int group) {
    const int unit = group * GROUP + team.lane();
    FineForm sum = FineForm::start(0);
#pragma unroll 8
    for (int k = 0; k < depth; k++)
      sum.add(packed_rows[size_t(k) * row_pitch + index], packed_units[size_t(k) * unit_pitch + unit]);
    const float score = fminf(sum.score(), INF);

    for (bool waiting = unit < units;;) {
      waiting = waiting && score <= FineForm::highest(reach, rounding);
      if (!team.vote(waiting)) return;
      const float least = team.least(waiting ? score : INF);
      const int next = group * GROUP + lowest_bit(team.vote(waiting && score == least));
      waiting = waiting && unit != next;
      found.add({exact_score(team, row, points + size_t(next) * features), next});
      const double last = count == 1 ? found.first.score : found.second.score;
      reach = fminf(reach, score_to_length(float(last * zoom * (SQUARED ? zoom : 1))));
    }
  };

  for (int first_bucket = 0; kind == ORDINARY && first_bucket < buckets; first_bucket += GROUP) {
    unsigned open = team.vote(best[first_bucket + team.lane()] <= ScreenForm::highest(reach, rounding));
    for (; open; open &= open - 1) {
      const int bucket = first_bucket + lowest_bit(open);
      const float highest = ScreenForm::highest(reach, rounding);
      if (best[bucket] > highest) continue;  // the reach has fallen since the vote
      // The screen names one group, so a bucket with two in reach is searched whole.
      const bool whole = runner_up[bucket] <= highest;
      for (int group = whole ? bucket : best_group[bucket]; group * GROUP < units; group += buckets) {
        visit(group);
        if (!whole) break;
      }
    }
  }

  if (team.lane() >= count) return;
  const int unit = team.lane() == 0 ? found.first.unit : found.second.unit;
  nearest[size_t(index) * count + team.lane()] = kind == EMPTY ? -1 : unit;
  if (team.lane() > 0) return;
  const double score = kind == EMPTY ? nan("") : found.first.score;
  distances[index] = METRIC == EUCLIDEAN ? sqrt(score) : METRIC == COSINE ? score / 2 : score;
}
