// What the kernels around the Fourier transforms share. Two slices travel as one complex plane.
#pragma once

// A view's spectrum lies on a line through the origin.
struct Spoke {
    double step[2];  // grid cells along x and y from one frequency to the next
    double turns;    // of phase from one frequency to the next, which moves the view's origin to the middle voxel
    double first_row, rows_per_slice, row_reach;
    double widths[2];  // in pixels, of the boxes that blur a pixel beside its own
    double sharpening, gain;
};
static_assert(sizeof(Spoke) == SIZE_OF_SPOKE);

struct Gridding {
    float* filtered;        // [view][rows][columns]
    const Spoke* spokes;
    const float2* inverse_steps;
    const float* table;     // the kernel from distance 0 to `reach`, and a zero
    const float* gains[2];  // undo the kernel's shading along x and y
    float2* lines;          // [view of the batch][pair][period]
    float2* samples;        // [view][frequency + period / 2][pair]
    float2* planes;         // [pair][sides[1]][sides[0]]; the pairs come last when projecting
    float* volume;
    int first_view, views, rows, columns;
    int first_slice, pairs, period;
    int sides[2];
    int nx, ny, nz;
    int table_end;
    float reach, entries_per_cell;
    float furthest[2];  // no sample lies further from the origin
    int add;            // to the volume
    int first_band;     // of the planes, in the order in which they are gridded
};
static_assert(sizeof(Gridding) == SIZE_OF_GRIDDING);

constexpr int THREADS = 256, WARPS = THREADS / 32;

__device__ __forceinline__ float kernel_at(const Gridding& job, float distance) {
    const float place = fminf(fabsf(distance) * job.entries_per_cell, job.table_end);
    const float* entry = job.table + (int)place;
    return fmaf(__ldg(entry + 1) - __ldg(entry), place - truncf(place), __ldg(entry));
}

__device__ __forceinline__ float2 times(float2 a, float2 b) { return make_float2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }

// What shifts and blurs one frequency of a view.
__device__ __forceinline__ float2 factor_of(const Gridding& job, const Spoke& spoke, int frequency) {
    auto sinc = [](float cycles) { return fabsf(cycles) > 1e-6f ? sinpif(cycles) / (3.14159265f * cycles) : 1.f; };
    const double turns = frequency * spoke.turns;
    const float cycles = (float)frequency / job.period;
    auto box = [&](float width) {
        const float blur = sinc(cycles * width), sine = 3.14159265f * cycles * width * blur;
        return blur * fmaf(sine * sine, spoke.sharpening, 1.f);
    };
    const float gain = (float)spoke.gain / job.period * sinc(cycles) * box(spoke.widths[0]) * box(spoke.widths[1]);
    float sine, cosine;
    sincospif(2. * (turns - rint(turns)), &sine, &cosine);
    return make_float2(gain * cosine, gain * sine);
}

// Calls visit(pixel, weight) for the rows that a slice falls on, in one column. A slice that sits on a row has that alone.
template <class Visit>
__device__ __forceinline__ void visit_rows(const Gridding& job, int view, int slice, int column, Visit visit) {
    if (column >= job.columns || slice >= job.nz) return;
    const Spoke& spoke = job.spokes[view];
    const double at = spoke.first_row + slice * spoke.rows_per_slice, reach = spoke.row_reach * (1. - 1e-6);
    const int first = max(__double2int_ru(at - reach), 0), last = min(__double2int_rd(at + reach), job.rows - 1);
    const float slope = __fdividef(1.f, spoke.row_reach), past_first = at - first;
#pragma unroll 1
    for (int row = first; row <= last; ++row)
        visit(job.filtered + ((size_t)view * job.rows + row) * job.columns + column, 1.f - fabsf(past_first - (row - first)) * slope);
}

// Where a voxel lies in a plane, whose origin is the middle voxel.
__device__ __forceinline__ int wrapped(int index, int count, int side) { return index - count / 2 + (index < count / 2 ? side : 0); }
