#include "columns/schema.hpp"

#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

class SchemaTest : public testing::Test {
 protected:
  SchemaTest() { map.whiten(map.x_to_y(x).y); }

  [[nodiscard]] Tensor encode(const Tensor& rows) const { return map.y_to_z(map.x_to_y(rows).y); }

  Tensor x = toy_rows("moons", 500).exp();
  Schema map{{{.warp = {.centre = 0.5, .width = 0.3, .bends = true}},
              {.column = 1, .warp = {.centre = -1, .width = 2}}}};
};

TEST_F(SchemaTest, WhitensAndInverts) {
  const auto z = encode(x);
  EXPECT_TRUE(near(z.t().mm(z) / 500, at::eye(2), 1e-10));
  EXPECT_TRUE(near(map.decode(z), x, 1e-12));
}

TEST_F(SchemaTest, JacobianMatchesFiniteDifferences) {
  std::vector<Tensor> slopes;
  for (const auto& step : (1e-6 * at::eye(2, at::kDouble)).unbind()) {
    slopes.push_back((encode(x + step) - encode(x - step)) / 2e-6);
  }
  EXPECT_TRUE(near(-map.x_to_y(x).offsets, at::stack(slopes, 1).det().abs().log(), 1e-7));
}

TEST(Transform, EachKindOfPartComesBackFromJson) {
  const LinearSum sum{.sources = {0, 2}, .coefficients = {1, -1}};
  for (const auto& transform :
       {Transform{.rounding = {.step = 0.5}}, Transform{.part = Remainder{sum}},
        Transform{.part = Collinear{.sum = sum, .intercept = 3, .jitter = 0.1}},
        Transform{.part = DatePart{.period = DatePart::kDay}}}) {
    const nlohmann::json stored = transform;
    EXPECT_EQ(stored.get<Transform>().part.index(), transform.part.index());
    EXPECT_EQ(nlohmann::json(stored.get<Transform>()), stored);
    EXPECT_FALSE(stored.contains("low"));
  }
}

}  // namespace
}  // namespace ergon::test
