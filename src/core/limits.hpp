#pragma once

#include <cstdint>

// Well above real use. Input past a limit is refused before it is allocated for.
namespace ergon {

inline constexpr std::int64_t kMostColumns = 256;  ///< Continuous ones, in a closed form.
inline constexpr std::int64_t kMostTrainedColumns = 2048;
inline constexpr std::int64_t kMostTrainedLevels =
    4096;                                           ///< In a column, before rare ones are pooled.
inline constexpr std::int64_t kMostLogLevels = 64;  ///< Likewise, in a log.
inline constexpr std::int64_t kFewestValues = 10;   ///< In a column to train on.
inline constexpr std::int64_t kWidestLatentRow = 8192;
inline constexpr std::int64_t kMostLayers = 8;
inline constexpr std::int64_t kWidestLayer = 2048;
inline constexpr std::uintmax_t kLargestModelBytes = 1ULL << 30;

/// No model stores a mean of fewer rows, which would give them away.
inline constexpr std::int64_t kFewestRowsInMean = 5;

inline constexpr std::size_t kMostLevels = 1 << 16;
inline constexpr std::int64_t kMostTableCells = 1 << 24;  ///< In all of a graph's factors.
inline constexpr std::int64_t kMostTreeCells = 1 << 26;   ///< In a junction tree.
inline constexpr std::int64_t kQuickTreeCells = 1 << 21;  ///< In one that is used unasked.

inline constexpr std::size_t kMostLabels = 1024;  ///< Of a chain.
inline constexpr std::size_t kMostFeatures = 1 << 25;
inline constexpr std::size_t kMostLatticeCells = 1 << 27;  ///< A sequence's items times the labels.
inline constexpr std::int64_t kLargestSequenceBytes = 1LL << 30;
inline constexpr double kLargestAttributeValue = 1e15;

inline constexpr std::int64_t kMostPixels = 1 << 26;
inline constexpr std::int64_t kSmallestSide = 8;
inline constexpr std::int64_t kLargestCrop = 256;
inline constexpr std::int64_t kLargestExportedSide = 512;
inline constexpr double kBrightestPixel =
    8;  ///< Past this, an image is on another scale than 0 to 1.
inline constexpr std::int64_t kMostDrawValues = 1 << 27;  ///< That are kept of a posterior.

inline constexpr std::size_t kMostNotices =
    1000;  ///< That are kept. A live stream may give any number.

inline constexpr std::int64_t kMostFileColumns = 10000;
inline constexpr std::int64_t kLongestCell = 1 << 20;
inline constexpr std::int64_t kLongestRow = 1 << 23;
inline constexpr std::int64_t kLongestText = 1 << 28;  ///< A graph or a template.
inline constexpr std::int64_t kMostCellsInMemory = 1 << 29;
inline constexpr std::int64_t kLargestRowGroupBytes = 1LL << 32;
inline constexpr std::int64_t kLargestWorkbookBytes = 1LL << 30;  ///< Stored or expanded.

/// Past `kSmallExpansionBytes`, a compressed file may hold this many times its own size.
inline constexpr std::int64_t kLargestExpansion = 200;
inline constexpr std::int64_t kSmallExpansionBytes = 1 << 25;

// Sizes at which the work changes. None of them refuses anything.
/// No more distinct values than this are ratings, months or the like, and no measurement.
inline constexpr std::size_t kFewValues = 12;
/// So many rows show a column's shape, down to its rare values.
inline constexpr std::int64_t kProfiledRows = 100000;
/// Up to this many cells, a row has few enough patterns of gaps to work each out in full.
inline constexpr std::int64_t kNarrowRow = 12;
/// Past this many latent columns, examining a model in full takes longer than training it, so that
/// work shrinks as the row grows.
inline constexpr std::int64_t kWideRow = 24;

}  // namespace ergon
