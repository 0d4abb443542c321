#include "ergon/tagger.hpp"

#include "core/limits.hpp"
#include "core/text/names.hpp"
#include "sequence/lattice/lattice.hpp"
#include "sequence/model.hpp"

namespace ergon {
namespace {

/// One sequence, scored by a model.
class Scored {
 public:
  Scored(const ChainModel& model, std::span<const Item> items)
      : lattice(model.laid_out), model_(&model) {
    if (items.size() * model.laid_out.stride > kMostLatticeCells)
      throw bad_input("a sequence of {} items is past the limit for {} labels. Split it.",
                      items.size(), model.labels.size());
    for (const auto& item : items) {
      for (const auto& attribute : item) {
        if (!(std::abs(attribute.value) <= kLargestAttributeValue))
          throw bad_input("the attribute {} has the value {}, and the limit is ±{}.",
                          in_quotes(attribute.name), attribute.value, kLargestAttributeValue);
        if (const auto known = model.attributes.find(attribute.name); known != Vocabulary::kUnknown)
          corpus_.add_attribute(known, attribute.value);
      }
      corpus_.end_item(0);
    }
    corpus_.end_sequence(1);
    if (!model.network || items.empty()) {
      lattice.load(corpus_[0]);
      return;
    }
    const at::NoGradGuard no_grad;
    lattice.load(corpus_[0], values_of<float>(model.network->forward(corpus_, 0, 1)));
  }

  [[nodiscard]] std::vector<std::string> names_of(const std::vector<std::int32_t>& path) const {
    std::vector<std::string> names;
    names.reserve(path.size());
    for (const auto label : path) names.push_back(model_->labels.names()[label]);
    return names;
  }

  chains::Lattice lattice;

 private:
  const ChainModel* model_;
  chains::Corpus corpus_;
};

}  // namespace

void Tagger::save(const std::filesystem::path& path) const { stored_->save(path); }

std::vector<std::string> Tagger::tag(std::span<const Item> items) const {
  Scored scored(*stored_, items);
  return scored.names_of(scored.lattice.best());
}

Tagging Tagger::explain(std::span<const Item> items) const {
  Scored scored(*stored_, items);
  auto& lattice = scored.lattice;
  const auto path = lattice.best();
  Tagging tagging{
      .labels = scored.names_of(path), .log_prob = lattice.score(path), .marginals = {}};
  tagging.log_prob -= lattice.marginalise();
  for (std::size_t t = 0; t < items.size(); ++t)
    tagging.marginals.emplace_back(lattice.row(t).begin(), lattice.row(t).end());
  return tagging;
}

double Tagger::log_prob(std::span<const Item> items, std::span<const std::string> labels) const {
  if (labels.size() != items.size())
    throw bad_input("log_prob: there are {} labels for {} items.", labels.size(), items.size());
  std::vector<std::int32_t> path;
  for (const auto& label : labels) {
    if (path.emplace_back(stored_->labels.find(label)) == Vocabulary::kUnknown) return -HUGE_VAL;
  }
  Scored scored(*stored_, items);
  const double score = scored.lattice.score(path);
  return score - scored.lattice.marginalise();
}

std::vector<Item> Tagger::expand(const std::vector<std::vector<std::string>>& rows) const {
  const auto& patterns = stored_->patterns;
  if (!patterns) throw bad_input("expand: the model was fitted without a template.");
  for (const auto& row : rows) patterns->require_columns(row.size(), "A row");
  std::vector<Item> items;
  patterns->expand(rows, items);
  return items;
}

std::vector<std::string> Tagger::labels() const {
  return {stored_->labels.names().begin(), stored_->labels.names().end()};
}
const Summary& Tagger::summary() const { return stored_->summary; }
std::string Tagger::describe() const { return stored_->describe().dump(); }

}  // namespace ergon
