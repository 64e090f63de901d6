// The planes model: what its kernels share. The projector's `planes` module explains it.
#pragma once
#include "half_scale.cuh"

// Where on a plane the detector's pixel or line k falls in lane j: above(1, k, j, kj) / below(1, k, j).
struct Warp {
    double above[4], below[3];
    double blur;
};

// Pairs are across and up.
struct Plane {
    Warp across, up;
    double slope[2], spread;  // the ray through p moves by slope + spread * p from slab to slab
    int first[2], size[2];
    float ray[3][4];  // a ray's length per slab is |xyz| / w; the terms are in 1, pixel and line
    int image;
    int pixels, lines, pixel_stride, line_stride;
};
static_assert(sizeof(Plane) == SIZE_OF_PLANE);

// One run of slabs and a batch of its planes. Where pixels are halves, a word holds two rows of one column.
struct PlanesJob {
    const Plane* planes;
    const unsigned* bundles;  // the first plane of each block's bundle, and then the end, counted from `first_plane`
    float* volume;            // at the run's first slab
    void* slabs;              // [slab][slab_rows][slab_pitch]
    void* images;             // [plane][plane_rows][plane_pitch]
    float* lines;             // [plane][most_lines][plane_pitch]
    float* projections;
    const unsigned* largest_bits;  // of the input, if pixels are halves
    size_t volume_strides[3];      // slab, across, up
    double first_offset;           // of the run's first slab from the planes
    int first_plane, plane_count, slab_count;
    int sides[2];
    int slab_pitch, slab_rows, plane_pitch, plane_rows, most_lines;
    int slabs_per_block;
    int window_pitch, window_pairs, windows;  // in shared memory, twice over
    float scale;
    float greatest_gain;  // by which planes of halves are divided
};
static_assert(sizeof(PlanesJob) == SIZE_OF_PLANES_JOB);

constexpr int WARPS = 8, THREADS = 32 * WARPS;

// An image's pixel p samples a source at scale * p + start, under a hat that falls by `slope` a pixel.
struct Rescaling {
    double scale, start[2];
    float slope;
};

// The two directions of the sum of rescaled sources. In each, a block has a tile of up to WARPS neighbouring images,
// whose pixels are counted as the voxels are.
struct SlabsToPlanes {
    const PlanesJob& job;
    int first_image, images;
    int2 corner;

    __device__ SlabsToPlanes(const PlanesJob& job, int2 tile) : job(job) {
        first_image = job.bundles[blockIdx.x] - job.first_plane;
        images = job.bundles[blockIdx.x + 1] - job.bundles[blockIdx.x];
        corner = make_int2(INT_MAX, INT_MAX);
        for (int image = 0; image < images; ++image)
            corner = make_int2(min(corner.x, plane(image).first[0]), min(corner.y, plane(image).first[1]));
        corner = make_int2(corner.x + blockIdx.y * tile.x, corner.y + blockIdx.z * tile.y);
    }

    __device__ const Plane& plane(int image) const { return job.planes[first_image + image]; }
    __device__ int source_count() const { return job.slab_count; }
    __device__ int source_pitch() const { return job.slab_pitch; }
    __device__ int source_rows() const { return job.slab_rows; }
    __device__ const void* sources() const { return job.slabs; }
    __device__ int2 source_size(int) const { return make_int2(job.slab_pitch, job.slab_rows); }

    __device__ bool has_tile(int image, int2 tile) const {
        if (image >= images) return false;
        const int x = corner.x - plane(image).first[0], y = corner.y - plane(image).first[1];
        return x > -tile.x && x < plane(image).size[0] && y > -tile.y && y < plane(image).size[1];
    }

    __device__ Rescaling rescaling(int image, int slab) const {
        const double offset = job.first_offset + slab;
        return {1. + offset * plane(image).spread, {offset * plane(image).slope[0], offset * plane(image).slope[1]}, 1.f};
    }

    struct Output {
        float* corner;
        int2 low, high;  // the part of the tile that exists
        int pitch;
        float scale;

        __device__ bool holds(int x, int y) const { return x >= low.x && x < high.x && y >= low.y && y < high.y; }

        __device__ void put(int x, int y, float sum) const {
            if (holds(x, y)) corner[y * pitch + x] = sum * scale;
        }

        // For an even x.
        __device__ void put(int x, int y, float first, float second) const {
            if (holds(x, y)) *reinterpret_cast<float2*>(corner + y * pitch + x) = make_float2(first * scale, second * scale);
        }
    };

    __device__ Output output(int image) const {
        const int2 low = make_int2(plane(image).first[0] - corner.x, plane(image).first[1] - corner.y);
        float* first = static_cast<float*>(job.images) + (size_t)(first_image + image) * job.plane_rows * job.plane_pitch;
        return {first - ((long long)low.y * job.plane_pitch + low.x), low, make_int2(low.x + plane(image).size[0], low.y + plane(image).size[1]),
                job.plane_pitch, scale_from_halves(job.largest_bits)};
    }
};

struct PlanesToSlabs {
    const PlanesJob& job;
    int first_image, images;
    int2 corner;

    __device__ PlanesToSlabs(const PlanesJob& job, int2 tile) : job(job) {
        first_image = blockIdx.x * job.slabs_per_block;
        images = min(job.slabs_per_block, job.slab_count - first_image);
        corner = make_int2(blockIdx.y * tile.x, blockIdx.z * tile.y);
    }

    __device__ int source_count() const { return job.plane_count; }
    __device__ int source_pitch() const { return job.plane_pitch; }
    __device__ int source_rows() const { return job.plane_rows; }
    __device__ const void* sources() const { return job.images; }
    __device__ int2 source_size(int view) const { return make_int2(job.planes[view].size[0], job.planes[view].size[1]); }
    __device__ bool has_tile(int image, int2) const { return image < images; }

    __device__ Rescaling rescaling(int image, int view) const {
        const Plane& plane = job.planes[view];
        const double offset = job.first_offset + first_image + image, shrink = 1. + offset * plane.spread, scale = 1. / shrink;
        return {scale, {-offset * plane.slope[0] * scale - plane.first[0], -offset * plane.slope[1] * scale - plane.first[1]}, (float)shrink};
    }

    struct Output {
        float* corner;
        int2 size;
        size_t across_stride, up_stride;
        float unscale, scale;

        // No other thread of the launch has this voxel. An atomic addition does not wait for the old value.
        __device__ void put(int x, int y, float sum) const {
            if (x < size.x && y < size.y) atomicAdd(corner + x * across_stride + y * up_stride, sum * unscale * scale);
        }

        __device__ void put(int x, int y, float first, float second) const { put(x, y, first), put(x + 1, y, second); }
    };

    __device__ Output output(int image) const {
        const size_t* strides = job.volume_strides;
        return {job.volume + (first_image + image) * strides[0] + corner.x * strides[1] + corner.y * strides[2],
                make_int2(job.sides[0] - corner.x, job.sides[1] - corner.y), strides[1], strides[2],
                scale_from_halves(job.largest_bits), job.largest_bits ? job.scale * job.greatest_gain : job.scale};
    }
};
