// What the kernels of ring removal share. A row of the detector is summarised by one value for each column and segment
// of the scan.
#pragma once

constexpr int SEGMENTS = 16;

struct Rings {
    float* projections;  // [view][rows][columns], from the first row of the pass
    float* tables;       // [row][Table][columns][SEGMENTS]
    int2* bridges;       // [row][columns]: the distances to the sound columns left and right, or zeros
    int views, rows, columns;
    int widest;
};
static_assert(sizeof(Rings) == SIZE_OF_RINGS);

enum Table { MEANS, ACTIVITIES, OFFSETS, LASTING, EDGES, TABLES };

__device__ __forceinline__ float* table(const Rings& job, int row, Table which) {
    return job.tables + (size_t)(row * TABLES + which) * job.columns * SEGMENTS;
}

__device__ __forceinline__ int2* bridges(const Rings& job, int row) { return job.bridges + (size_t)row * job.columns; }
