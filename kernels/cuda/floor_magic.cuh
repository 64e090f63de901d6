#pragma once

// Adding this to a small float leaves a whole number in the low bits, with no slow conversion.
constexpr float FLOOR_MAGIC = 12582912.f;
