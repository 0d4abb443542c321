#include "archive/script.hpp"
#include "archive/exports.hpp"
#include "export/torchscript.hpp"
#include "sequence/model.hpp"

namespace ergon {
namespace {

// These look text up, and follow the best path back. The graph has what is done to the numbers.
// Without a template, an attribute is spelt as in CRFsuite's format.
constexpr const char* kMethods = R"py(
def _find(self, text: str) -> Tuple[int, float]:
    name, value = text, ""
    if len(self.texts) == 0:
        name, _, value = text.replace("\\\\", "\t").replace("\\:", "\n").partition(":")
        name = name.replace("\t", "\\").replace("\n", ":")
    if name not in self.attributes:
        return -1, 0.0
    return self.attributes[name], float(value) if value != "" else 1.0

def _scores(self, items: List[List[str]]) -> Tensor:
    found: List[List[int]] = []
    amounts: List[float] = []
    for t, item in enumerate(items):
        if t > 0:
            found.append([t, len(self.attributes)])
            amounts.append(1.0)
        for text in item:
            attribute, amount = self._find(text)
            if attribute >= 0:
                found.append([t, attribute])
                amounts.append(amount)
    scores = self.m_weights.new_zeros([len(items), self.width])
    pairs = torch.tensor(found, dtype=self.m_starts.dtype).view(len(found), 2).to(scores.device)
    places, attributes = pairs[:, 0], pairs[:, 1]
    values = torch.tensor(amounts, dtype=scores.dtype).to(scores.device)

    counts = self.m_starts[attributes + 1] - self.m_starts[attributes]
    owners = torch.repeat_interleave(counts)
    features = torch.arange(owners.size(0), device=scores.device) + (self.m_starts[attributes] - counts.cumsum(0) + counts)[owners]
    slots = self.m_slots[features]
    kept = slots < self.width
    cells = (places[owners] * self.width + slots)[kept]
    scores.view(-1).index_add_(0, cells, (values[owners] * self.m_weights[features])[kept])

    seen = attributes < self.m_scales.size(0)
    inputs = self.m_embeddings[attributes[seen]] * (values[seen] * self.m_scales[attributes[seen]]).unsqueeze(1)
    sums = scores.new_zeros([len(items), inputs.size(1)]).index_add(0, places[seen], inputs)
    return self._with_network(scores, sums)

def tag(self, items: List[List[str]]) -> List[str]:
    labels: List[str] = []
    if len(items) == 0:
        return labels
    count = len(self.labels)
    scores = self._scores(items)
    best = scores[:1, :count]
    choices: List[List[int]] = []
    for t in range(1, len(items)):
        best, before = self._advance(best, scores[t:t + 1]).unbind(1)
        row: List[int] = before[0].long().tolist()
        choices.append(row)
    label = int(best.argmax())
    labels.append(self.labels[label])
    while len(choices) > 0:
        label = choices.pop()[label]
        labels.append(self.labels[label])
    labels.reverse()
    return labels

def forward(self, items: List[List[str]]) -> List[str]:
    return self.tag(items)

def expand(self, rows: List[List[str]]) -> List[List[str]]:
    assert len(self.texts) > 0, "this model has no template"
    items: List[List[str]] = []
    for t in range(len(rows)):
        item: List[str] = []
        for texts, cells in zip(self.texts, self.cells):
            name = ""
            for i, text in enumerate(texts):
                row, column = t + cells[2 * i], cells[2 * i + 1]
                name += text
                if column >= 0 and row < 0:
                    name += "_B" + str(row)
                elif column >= 0 and row >= len(rows):
                    name += "_B+" + str(row - len(rows) + 1)
                elif column >= 0:
                    name += rows[row][column]
            item.append(name)
        items.append(item)
    return items
)py";

/// An item's scores have room for its transitions only if its attributes can change them.
std::int64_t width_of(const ChainModel& model) {
  const auto count = std::ssize(model.labels.names());
  return model.laid_out.transitions.empty() ? count : count * (count + 1);
}

void add_template(torch::jit::Module& module,
                  const std::optional<notation::FeatureTemplate>& feature_template) {
  std::vector<std::vector<std::string>> texts;
  std::vector<std::vector<std::int64_t>> cells;
  for (const auto& pattern : feature_template ? feature_template->patterns()
                                              : std::vector<notation::FeatureTemplate::Pattern>()) {
    texts.emplace_back();
    cells.emplace_back();
    for (const auto& [text, row, column] : pattern.pieces) {
      texts.back().push_back(text);
      cells.back().insert(cells.back().end(), {row, column});
    }
  }
  module.register_attribute("texts", c10::ListType::create(c10::ListType::ofStrings()), texts);
  module.register_attribute("cells", c10::ListType::create(c10::ListType::ofInts()), cells);
}

}  // namespace

void ChainModel::trace(traced::Tracer& tracer) const {
  if (tracer.route() != traced::Route::torchscript)
    throw bad_input(
        "{} is a chain CRF, which reads text, and only TorchScript can do that. Load the file with "
        "torch::jit::load, or with the Ergon library.",
        source);
  const auto count = std::ssize(labels.names());
  const auto input = [](const char* name, std::int64_t width) {
    return traced::Input{.name = name, .example = at::zeros({1, width}, at::kDouble)};
  };
  const auto scores = input("scores", width_of(*this));
  tracer.add({.name = "_with_network"},
             {scores, input("sums", network ? network->layers()[0].bias.numel() : 0)},
             [&](const auto& in) {
               if (!network) return in[0];
               const auto own = network->from_sums(in[1].to(at::kFloat)).to(at::kDouble);
               return in[0] + at::constant_pad_nd(own, {0, in[0].size(1) - count});
             });
  const auto shared =
      at::tensor(at::ArrayRef(laid_out.moves.logs.data(), laid_out.moves.logs.size()))
          .view({count, -1})
          .slice(1, 0, count);
  // One step of Viterbi's method: each label's best score, and the label before it.
  tracer.add({.name = "_advance"}, {input("best", count), scores}, [&](const auto& in) {
    const auto moves = in[1].size(1) > count ? in[1].slice(1, count).view({count, count}) : shared;
    const auto [top, before] = (in[0].t() + moves).max(0);
    return at::stack({top + in[1][0].slice(0, 0, count), before.type_as(top)}).unsqueeze(0);
  });
}

std::string ChainModel::script() const {
  const AutogradScope normal_tensors;
  torch::nn::Module parts;
  parts.register_buffer("starts", at::tensor(features.starts));
  parts.register_buffer("slots", at::tensor(features.slots).to(at::kLong));
  parts.register_buffer("weights", at::tensor(weights));
  parts.register_buffer("scales", (network ? network->scales : at::empty({0})).to(at::kDouble));
  parts.register_buffer(
      "embeddings",
      (network ? network->layers()[0].weight.detach() : at::empty({0, 0})).to(at::kDouble));
  auto module = mirror_module(parts, "Tagger");

  const c10::Dict<std::string, std::int64_t> numbers;
  numbers.reserve(attributes.size());
  for (const auto& name : attributes.names())
    numbers.insert(name, static_cast<std::int64_t>(numbers.size()));

  module.register_attribute(
      "attributes", c10::DictType::create(c10::StringType::get(), c10::IntType::get()), numbers);
  module.register_attribute("labels", c10::ListType::ofStrings(),
                            std::vector(labels.names().begin(), labels.names().end()));
  module.register_attribute("width", c10::IntType::get(), width_of(*this));
  add_template(module, patterns);
  traced::define_methods(module, program_of(*this, traced::Route::torchscript));
  module.define(kMethods);
  return save_script(module);
}

}  // namespace ergon
