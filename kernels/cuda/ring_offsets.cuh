// Finds how much each column of a sinogram reads too high. The CPU's `offsets.rs` gives the reasons for each rule.
#pragma once
#include <cfloat>

#include "ring_segments.cuh"

constexpr int NARROW = 2;
constexpr float SIGMA_PER_MEDIAN = 1.48f, MOST_WIDE_PER_NARROW = 8.f;

__device__ __forceinline__ float ramp(float value, float unit, float from, float to) {
    return __saturatef((value / (unit + FLT_MIN) - from) / (to - from));
}

// One segment of the columns within `reach` of a place in a table, with the end columns repeated.
struct Window {
    const float* segment;
    int first, last_column;

    __device__ Window(const float* table, int columns, int place, int reach)
        : segment(table + place % SEGMENTS), first(place / SEGMENTS - reach), last_column(columns - 1) {}

    __device__ float operator()(int at) const { return segment[min(max(first + at, 0), last_column) * SEGMENTS]; }
};

// Every function is run by the whole block, and ends with all its results visible.
struct Stripes {
    float *means, *offsets, *passing, *lasting, *edges;
    int columns;

    template <class Work>
    __device__ void for_each_place(Work work) const {
        for (int place = threadIdx.x; place < columns * SEGMENTS; place += blockDim.x) work(place);
        __syncthreads();
    }

    // A thread takes a run of columns, since each median is at most one step from the one before.
    __device__ void running_median(const float* values, int reach, float* medians) const {
        const int runs = blockDim.x / SEGMENTS, length = (columns + runs - 1) / runs;
        const int first = threadIdx.x / SEGMENTS * length;
        float median = 0.f;
        for (int column = first; column < min(first + length, columns); ++column) {
            const int place = column * SEGMENTS + threadIdx.x % SEGMENTS;
            const float guess = column == first || isnan(median) ? values[place] : median;
            medians[place] = median = ranked(Window(values, columns, place, reach), 2 * reach + 1, reach, guess);
        }
        __syncthreads();
    }

    // Leaves what is narrower than `width` in `passing`, and returns the usual strength of what lasts.
    __device__ float measure(int width) const {
        float *const background = edges, *const bends = lasting, *const level = passing;
        running_median(means, width, background);
        for_each_place([&](int place) {
            const Window near(background, columns, place, width);
            float sum = 0.f;
            for (int at = 0; at <= 2 * width; ++at) sum += near(at);
            // Rounded as on the CPU, not fused with the subtractions.
            const float trend = __fmul_rn(sum, 1.f / (2 * width + 1));
            bends[place] = fabsf(background[place] - trend);
            level[place] = means[place] - trend;
        });
        for_each_place([&](int place) {
            const Window near(bends, columns, place, width);
            float most = 0.f;
            for (int at = 0; at <= 2 * width; ++at) most = fmaxf(most, near(at));
            edges[place] = most;
        });
        running_median(level, width, lasting);
        for_each_place([&](int place) { passing[place] -= lasting[place]; });
        for_each_place([&](int place) {
            lasting[place] = lasting_part(passing + place / SEGMENTS * SEGMENTS, place % SEGMENTS);
        });
        auto detail = [this](int column, int segment) { return lasting[column * SEGMENTS + segment]; };
        return SIGMA_PER_MEDIAN * typical_size(detail, columns);
    }

    __device__ float strong_share(int start, float sigma) const {
        int strong = 0;
        for (int segment = 0; segment < SEGMENTS; ++segment) strong += fabsf(passing[start + segment]) > 3.f * sigma;
        if (strong < 7) return 0.f;
        const float size = fabsf(median_over_scan(passing + start));
        return ramp(size, median_over_scan(edges + start), 6.f, 10.f) * ramp(size, sigma, 3.f, 4.f);
    }

    __device__ void add_stripes(float sigma) const {
        for_each_place([&](int place) {
            const int segment = place % SEGMENTS, start = place - segment;
            const float usual = fmaxf(fminf(lasting[place], 4.f * sigma), -4.f * sigma) *
                                ramp(sigma, lasting_part(edges + start, segment), 1.f / 6.f, 1.f / 3.f);
            offsets[place] += usual + (lasting[place] - usual) * strong_share(start, sigma);
        });
    }

    __device__ void find(int widest) const {
        for_each_place([&](int place) { offsets[place] = 0.f; });
        const float narrow = measure(min(NARROW, widest));
        add_stripes(narrow);
        if (widest <= NARROW) return;
        for_each_place([&](int place) { means[place] -= offsets[place]; });
        add_stripes(hypotf(fminf(measure(widest), MOST_WIDE_PER_NARROW * narrow), narrow));
    }
};
