#pragma once

// Whether two thumbnails from thumbnail_jpeg() show one picture. Their Fourier transforms give the angle between them,
// a search gives the shift, and the pixels decide.

#include <dren/engine/progress.h>

#include <array>
#include <complex>
#include <span>
#include <string>
#include <vector>

namespace dren {

constexpr int64_t spectrum_rings = 12;
constexpr int64_t spectrum_harmonics = 16;

/// The magnitudes of a picture's Fourier transform on rings of frequencies, each ring as a Fourier series in the angle.
/// Shifting the picture changes nothing, turning it changes only the phases, and mirroring it negates them.
using Spectrum = std::array<std::complex<float>, spectrum_rings * spectrum_harmonics>;

std::vector<Spectrum> spectra_of(std::span<const std::string> thumbnails, const Progress& progress = {});

/// Allows for resizing, recompression, dimming, mirroring, turning, and shifts of up to an eighth of the side.
bool are_near_copies(const std::string& one, const Spectrum& of_one, const std::string& other,
                     const Spectrum& of_other);

}  // namespace dren
