// Scores every row against every unit in float32, and keeps three numbers for each row and bucket.
//
// A group is GROUP consecutive units, and bucket `b` holds every group `g` with `g % buckets == b`.
// A thread owns one bucket for GROUP rows, so it needs no other thread's scores.
#pragma once
#include "forms.cuh"

constexpr int TILE_UNITS = GROUP * GROUP;
constexpr int TILE_DEPTH = 32;
constexpr int GROUP_QUADS = GROUP / 4;

// TILE_DEPTH features of WIDTH vectors. Neighbouring groups lie in neighbouring banks.
template <int WIDTH>
struct Tile {
  Quad<float> quads[TILE_DEPTH][GROUP_QUADS][WIDTH / GROUP];

  __device__ void load(const float *corner, int pitch, int depth) {
    constexpr int ACROSS = WIDTH / 4;
    const int column = threadIdx.x % ACROSS;
#pragma unroll 4
    for (int k = threadIdx.x / ACROSS; k < depth; k += TILE_ROWS / ACROSS)
      quads[k][column % GROUP_QUADS][column / GROUP_QUADS] =
          reinterpret_cast<const Quad<float> *>(corner + size_t(k) * pitch)[column];
  }

  __device__ void read(int k, int group, float (&values)[GROUP]) const {
#pragma unroll
    for (int part = 0; part < GROUP_QUADS; part++) {
      const Quad<float> quad = quads[k][part][group];
#pragma unroll
      for (int i = 0; i < 4; i++) values[4 * part + i] = quad.at[i];
    }
  }
};

// A group scores as its best unit does, which costs one instruction a unit.
struct Bucket {
  float best = INF, runner_up = INF;
  int best_group = 0;

  __device__ void add(float score, int group) {
    runner_up = fminf(runner_up, fmaxf(best, score));
    if (score < best) best_group = group;
    best = fminf(best, score);
  }
};

// A block of TILE_ROWS threads for each tile of rows and each GROUP buckets.
extern "C" __global__ void __launch_bounds__(TILE_ROWS, sizeof(ScreenForm) > sizeof(float) ? 2 : 3)
screen(const float *packed_rows, int row_pitch, const float *packed_units, int unit_pitch,
       const float *unit_norms, int units, int depth, int buckets, float *best, float *runner_up,
       int *best_group) {
  __shared__ Tile<TILE_ROWS> row_tile;
  __shared__ Tile<TILE_UNITS> unit_tile;
  const int lane = threadIdx.x % GROUP, team = threadIdx.x / GROUP;
  const int first_row = blockIdx.x / (buckets / GROUP) * TILE_ROWS;
  const int first_bucket = blockIdx.x % (buckets / GROUP) * GROUP;
  Bucket kept[GROUP];

  for (int first_group = first_bucket; first_group * GROUP < units; first_group += buckets) {
    const int group = first_group + lane;
    ScreenForm sums[GROUP][GROUP];
#pragma unroll
    for (int u = 0; u < GROUP; u++)
#pragma unroll
      for (int r = 0; r < GROUP; r++) sums[r][u] = ScreenForm::start(unit_norms[group * GROUP + u]);

    for (int first_k = 0; first_k < depth; first_k += TILE_DEPTH) {
      const int here = min(TILE_DEPTH, depth - first_k);
      __syncthreads();
      if (depth > TILE_DEPTH || first_group == first_bucket)
        row_tile.load(packed_rows + size_t(first_k) * row_pitch + first_row, row_pitch, here);
      unit_tile.load(packed_units + size_t(first_k) * unit_pitch + first_group * GROUP, unit_pitch, here);
      __syncthreads();
#pragma unroll 2
      for (int k = 0; k < here; k++) {
        float x[GROUP], w[GROUP];
        row_tile.read(k, team, x);
        unit_tile.read(k, lane, w);
#pragma unroll
        for (int r = 0; r < GROUP; r++)
#pragma unroll
          for (int u = 0; u < GROUP; u++) sums[r][u].add(x[r], w[u]);
      }
    }

    // Copies of the last unit fill the last tile: harmless in its own group, but not as further groups.
    if (group * GROUP >= units) continue;
#pragma unroll
    for (int r = 0; r < GROUP; r++) {
      float score = INF;  // and never NaN, which fminf drops
#pragma unroll
      for (int u = 0; u < GROUP; u++) score = fminf(score, sums[r][u].score());
      kept[r].add(score, group);
    }
  }

#pragma unroll
  for (int r = 0; r < GROUP; r++) {
    const size_t cell = size_t(first_row + team * GROUP + r) * buckets + first_bucket + lane;
    best[cell] = kept[r].best;
    runner_up[cell] = kept[r].runner_up;
    best_group[cell] = kept[r].best_group;
  }
}
