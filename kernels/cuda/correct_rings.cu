// The passes of ring removal that touch every pixel. The host turns their small summary into a table of fixes.
// In each, x runs along a row, y over a run of rows and z over the segments of the scan.

constexpr int SEGMENTS = 16;

struct Rings {
    float* projections;  // [view][rows][columns], from the first row of the run
    float* summary;      // [row][means, then activities][columns]
    const float* fixes;  // [row][offsets, then the distances to the sound columns left and right][columns]
    int views, rows, columns;
};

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

    __device__ float fix(const Rings& job, int plane) const {
        return __ldg(job.fixes + (blockIdx.y * (SEGMENTS + 2) + plane) * job.columns + column);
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
    float* mean = job.summary + (blockIdx.y * 2 * SEGMENTS + blockIdx.z) * job.columns + track.column;
    mean[0] = sum / count;
    mean[SEGMENTS * job.columns] = activity / (count - 2);
}

// The offsets hold in the middle of their segments, and are interpolated between.
extern "C" __global__ void subtract_offsets(const Rings job) {
    const Track track(job);
    if (track.column >= job.columns) return;
    const int segment = blockIdx.z;
    const float own = track.fix(job, segment);
    const float before = track.fix(job, max(segment - 1, 0)), after = track.fix(job, min(segment + 1, SEGMENTS - 1));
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
    const float left = track.fix(job, SEGMENTS), right = track.fix(job, SEGMENTS + 1);
    if (left == 0.f) return;
    for (int view = track.first_view; view < track.end_view; ++view) {
        float* pixel = &track[view];
        *pixel = (pixel[-(int)left] * right + pixel[(int)right] * left) / (left + right);
    }
}
