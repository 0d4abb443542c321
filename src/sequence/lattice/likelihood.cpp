#include "sequence/lattice/likelihood.hpp"

#include <omp.h>

#include <numeric>

#include <algorithm>
#include "sequence/lattice/lattice.hpp"

namespace ergon::chains {

Likelihood::Likelihood(const Corpus& corpus, const Weights& weights)
    : corpus_(&corpus),
      weights_(&weights),
      cuts_(corpus.cuts(omp_get_max_threads())),
      gradients_(cuts_.size() - 1) {
  Terms terms;
  for (std::size_t kept = 0; terms_.size() < corpus.size() && kept <= 2 * corpus.attributes();
       kept += terms.singles.size()) {
    terms.assign(weights, corpus[terms_.size()]);
    terms_.push_back(terms);
  }
}

double Likelihood::loss(std::span<double> gradient) {
  std::vector<double> totals(gradients_.size());
#pragma omp parallel for
  for (std::size_t part = 0; part < totals.size(); ++part) {
    gradients_[part].resize(weights_->values.size());
    std::ranges::fill(gradients_[part], 0.0);
    Lattice lattice(*weights_);
    double total = 0;
    for (auto i = cuts_[part]; i < cuts_[part + 1]; ++i) {
      i < terms_.size() ? lattice.load((*corpus_)[i], terms_[i]) : lattice.load((*corpus_)[i]);
      total += lattice.add_gradient(gradients_[part]);
    }
    totals[part] = total;
  }
#pragma omp parallel for
  for (std::size_t f = 0; f < gradient.size(); ++f) {
    gradient[f] = 0;
    for (const auto& part : gradients_) gradient[f] += part[weights_->places[f]];
  }
  return std::reduce(totals.begin(), totals.end());
}

}  // namespace ergon::chains
