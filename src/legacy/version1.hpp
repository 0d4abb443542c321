#pragma once

#include "archive/archive.hpp"
#include "columns/codec_choice.hpp"
#include "rows/duplicates.hpp"

namespace ergon {

// Files of format version 1, where every column that varies is one continuous coordinate.

/// A model's codecs, from the tensors that it stores.
std::vector<Codec> version1_codecs(const Archive& stored);

/// The rows of a run that such a checkpoint resumes, chosen and spread out just as they were then.
struct Version1Rows {
  Version1Rows(const Tensor& x, Generator& generator);

  std::vector<Codec> codecs;
  Split split;
  Tensor validation;
  Tensor training;
};

}  // namespace ergon
