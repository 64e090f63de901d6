// The packed form of a parallel beam whose slices share their weights.
//
// A cell is 16 bytes: one detector column of several slices. The layout is [view][layer of slices][bin], and bin
// BORDER is column 0. The borders are zero, so clamping an index stands in for a bounds check.
#pragma once

constexpr int BORDER = 2;

__device__ __forceinline__ int bin_count(int columns) { return columns + 2 * BORDER; }

// The bin of a column; it and the next are both zero for a column far outside the detector.
__device__ __forceinline__ int clamped_bin(int column, int columns) {
    return min(max(column, -BORDER), columns) + BORDER;
}
