// Resamples views along other rays: those of a flat detector in place of a curved one, or the wedges of a helix.
// Launched with x over columns, y over runs of rows, and z over the views that are made.

// Takes the points of a view's frame to its pixels, as `Sight` of the geometry does.
struct Sight {
    double forms[3][4];
    double source[3];
    double middle_column, columns_per_radian;
};
static_assert(sizeof(Sight) == SIZE_OF_SIGHT);

// The rays of one column that is made, as points in the frame of the view that they are read from.
struct Lane {
    double across, ahead, first_height, height_per_row;
    double steepness;  // a ray's slope over its height
    double turn;       // by how much that view's angle is ahead
};
static_assert(sizeof(Lane) == SIZE_OF_LANE);

struct Rebinning {
    float* held;  // [slots][held_rows][held_columns]
    float* made;  // [view][rows][columns]
    const Sight* sights;
    const double* angles;
    const Lane* lanes;
    int all_views, first_made;
    int first_slot_view, slots;  // a view lies in the slot of its distance from that one, which wraps round
    int first_held_row, held_rows, held_columns;
    int rows, columns;
    int is_transposed;  // adds from `made` to `held`
};
static_assert(sizeof(Rebinning) == SIZE_OF_REBINNING);

constexpr int ROWS_PER_THREAD = 16;

__device__ __forceinline__ double2 locate(const Sight& sight, double x, double y, double z) {
    auto form = [&](int k) { return sight.forms[k][0] * x + sight.forms[k][1] * y + sight.forms[k][2] * z + sight.forms[k][3]; };
    const double across = form(0), up = form(1), ahead = form(2);
    if (sight.columns_per_radian == 0.) {
        const double inverse = 1. / ahead;
        return make_double2(across * inverse, up * inverse);
    }
    const double source_x = sight.source[0], source_z = sight.source[2];
    const double square = across * across + ahead * ahead, half_linear = source_x * across + source_z * ahead;
    const double reach = (sqrt(half_linear * half_linear + square * (1. - source_x * source_x - source_z * source_z)) - half_linear) / square;
    const double turn = atan2(source_x + reach * across, source_z + reach * ahead);
    return make_double2(sight.middle_column + turn * sight.columns_per_radian, sight.source[1] + reach * up);
}

// Visits the pixels around a place with their weights: Catmull and Rom's along a row, and linear between rows.
template <class Visit>
__device__ __forceinline__ void for_each_tap(const Rebinning& job, double2 place, Visit visit) {
    const double column = fmin(fmax(place.x, 0.), job.held_columns - 1.), row = fmin(fmax(place.y - job.first_held_row, 0.), job.held_rows - 1.);
    const int left = column, below = row;
    const float t = column - left, up = row - below, rest = 1.f - t;
    const float weights[4] = {-0.5f * t * rest * rest, fmaf(t * t, fmaf(1.5f, t, -2.5f), 1.f), fmaf(rest * rest, fmaf(1.5f, rest, -2.5f), 1.f), -0.5f * t * t * rest};
    const int lower = below * job.held_columns, upper = min(below + 1, job.held_rows - 1) * job.held_columns;
#pragma unroll
    for (int k = 0; k < 4; ++k) {
        const int at = min(max(left - 1 + k, 0), job.held_columns - 1);
        visit(lower + at, weights[k] * (1.f - up));
        visit(upper + at, weights[k] * up);
    }
}

// The last view whose angle is not past this one.
__device__ __forceinline__ int view_before(const Rebinning& job, double angle) {
    int low = 0, high = job.all_views - 1;
    while (low < high) {
        const int middle = (low + high + 1) / 2;
        if (job.angles[middle] <= angle) low = middle; else high = middle - 1;
    }
    return low;
}

extern "C" __global__ void __launch_bounds__(128) rebin(const Rebinning job) {
    const int column = blockIdx.x * blockDim.x + threadIdx.x, first_row = blockIdx.y * ROWS_PER_THREAD;
    if (column >= job.columns) return;
    const Lane lane = job.lanes[column];
    const double angle = job.angles[job.first_made + blockIdx.z] + lane.turn;
    const int before = view_before(job, angle), after = min(before + 1, job.all_views - 1);
    const double past = angle - job.angles[before];
    const float later = after > before && past > 0. ? past / (job.angles[after] - job.angles[before]) : 0.;
    float* made = job.made + ((size_t)blockIdx.z * job.rows + first_row) * job.columns + column;

    for (int side = 0; side < (later > 0.f ? 2 : 1); ++side) {
        const int view = side ? after : before;
        const Sight sight = job.sights[view];
        float* image = job.held + (size_t)((view - job.first_slot_view) % job.slots) * job.held_rows * job.held_columns;
        for (int k = 0; k < min(ROWS_PER_THREAD, job.rows - first_row); ++k) {
            const double height = lane.first_height + (first_row + k) * lane.height_per_row;
            const float slope = height * lane.steepness, gain = (side ? later : 1.f - later) * rsqrtf(fmaf(slope, slope, 1.f));
            const double2 place = locate(sight, lane.across, lane.ahead, height);
            float& value = made[k * job.columns];
            if (job.is_transposed) {
                const float given = gain * value;
                for_each_tap(job, place, [&](int at, float weight) { atomicAdd(image + at, weight * given); });
            } else {
                float sum = 0.f;
                for_each_tap(job, place, [&](int at, float weight) { sum = fmaf(weight, __ldg(image + at), sum); });
                value = side ? fmaf(gain, sum, value) : gain * sum;
            }
        }
    }
}
