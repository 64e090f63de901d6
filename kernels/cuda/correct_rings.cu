// Ring removal. Stripes are found in a small summary, so only two simple passes touch every pixel. In those, x runs
// along a row, y over the rows and z over the segments of the scan.
#include "ring_dead_columns.cuh"
#include "ring_offsets.cuh"

// One pixel through the views of one segment.
struct Track {
    int column, first_view, end_view;
    float* pixel;
    size_t stride;

    __device__ explicit Track(const Rings& job)
        : column(blockIdx.x * blockDim.x + threadIdx.x),
          first_view(blockIdx.z * job.views / SEGMENTS),
          end_view((blockIdx.z + 1) * job.views / SEGMENTS),
          pixel(job.projections + blockIdx.y * job.columns + column),
          stride((size_t)job.rows * job.columns) {}

    __device__ float& operator[](int view) const { return pixel[view * stride]; }

    __device__ float* segments(const Rings& job, Table which) const {
        return table(job, blockIdx.y, which) + column * SEGMENTS;
    }
};

extern "C" __global__ void summarise(const Rings job) {
    const Track track(job);
    if (track.column >= job.columns) return;
    float older = track[track.first_view], old = track[track.first_view + 1], sum = older + old, activity = 0.f;
#pragma unroll 4
    for (int view = track.first_view + 2; view < track.end_view; ++view) {
        const float value = track[view];
        sum += value;
        activity += fabsf((value - old) - (old - older));
        older = old;
        old = value;
    }
    const int count = track.end_view - track.first_view;
    track.segments(job, MEANS)[blockIdx.z] = sum / count;
    track.segments(job, ACTIVITIES)[blockIdx.z] = activity / (count - 2);
}

// A block takes a row.
extern "C" __global__ void __launch_bounds__(1024) find_stripes(const Rings job) {
    auto own = [&](Table which) { return table(job, blockIdx.x, which); };
    DeadColumns{own(MEANS), own(ACTIVITIES), job.columns}.bridge(bridges(job, blockIdx.x), (int*)own(EDGES));
    Stripes{own(MEANS), own(OFFSETS), own(ACTIVITIES), own(LASTING), own(EDGES), job.columns}.find(job.widest);
}

// The offsets hold in the middle of their segments, and are interpolated between.
extern "C" __global__ void subtract_offsets(const Rings job) {
    const Track track(job);
    if (track.column >= job.columns) return;
    const int segment = blockIdx.z;
    const float* offsets = track.segments(job, OFFSETS);
    const float own = offsets[segment];
    const float before = offsets[max(segment - 1, 0)], after = offsets[min(segment + 1, SEGMENTS - 1)];
    const float per_view = 1.f / (track.end_view - track.first_view);
#pragma unroll 4
    for (int view = track.first_view; view < track.end_view; ++view) {
        const float lean = (view - track.first_view + 0.5f) * per_view - 0.5f;
        track[view] -= own + ((lean < 0.f ? before : after) - own) * fabsf(lean);
    }
}

extern "C" __global__ void bridge_dead_columns(const Rings job) {
    const Track track(job);
    if (track.column >= job.columns) return;
    const auto [left, right] = bridges(job, blockIdx.y)[track.column];
    if (left == 0) return;
    for (int view = track.first_view; view < track.end_view; ++view) {
        float* pixel = &track[view];
        *pixel = (pixel[-left] * right + pixel[right] * left) / (left + right);
    }
}
