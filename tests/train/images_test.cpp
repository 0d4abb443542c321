#include <regex>

#include "io/images/images.hpp"

#include <arrow/util/crc32.h>

#include "io/images/pictures.hpp"
#include "tests/support/program.hpp"

namespace ergon::test {
namespace {

Tensor ramp(std::int64_t channels, std::int64_t height, std::int64_t width) {
  return at::linspace(0, 1, channels * height * width).view({channels, height, width});
}

using ImageCommands = ProgramTest;

TEST_F(ImageCommands, EachFormatKeepsItsPrecision) {
  for (const std::int64_t channels : {1, 3}) {
    for (const auto& [name, deep, error] :
         {std::tuple("a.png", false, 0.002), std::tuple("b.PNG", true, 1e-5),
          std::tuple("c.jpg", false, 0.03), std::tuple("e.tif", false, 0.002),
          std::tuple("f.TIFF", true, 1e-5), std::tuple("d.npy", false, 0.0)}) {
      write_image(folder / name, ramp(channels, 9, 14), {.sixteen_bits = deep});
      EXPECT_TRUE(near(read_images(folder / name).images.at(0), ramp(channels, 9, 14), error))
          << name;
    }
  }
  using std::string_view_literals::operator""sv;
  const auto stack =
      read_images(
          folder.write("idx", "\0\0\x08\x03\0\0\0\x02\0\0\0\x01\0\0\0\x02\x00\xFF\x33\x66"sv))
          .images;
  EXPECT_TRUE(near(at::cat(stack).flatten(), at::tensor({0.0, 1.0, 0.2, 0.4}), 1e-6));
}

TEST_F(ImageCommands, ReadsAJpegThatIsOnlyUntidy) {
  const auto jpeg = io::encode_jpeg(io::to_pixels(ramp(1, 40, 40)));
  const auto whole = io::decode_picture(jpeg, "a");
  const auto scan = jpeg.find("\xFF\xDA");
  auto odd_scan = jpeg;
  odd_scan[scan + 8] = 0;  // The last coefficient's number, which a sequential file does not need.
  for (const auto& bytes :
       {odd_scan, std::string(jpeg).insert(scan, "pad"), jpeg.substr(0, jpeg.size() - 2)})
    EXPECT_TRUE(io::decode_picture(bytes, "a").equal(whole));
  // A harmless warning must not hide a later one.
  EXPECT_THAT(refusal([&] { io::decode_picture(odd_scan.substr(0, jpeg.size() - 20), "a"); }),
              HasSubstr("damaged"));
}

TEST_F(ImageCommands, DeblursWithoutRingingFromTheEdges) {
  // The blur reaches past the frame, where the scene goes on in another way than a mirror's.
  const auto scene =
      at::rand({1, 15, 15}, seeded_generator(0)).repeat_interleave(7, 1).repeat_interleave(7, 2);
  const auto kernel = at::eye(9) / 9;
  io::write_npy(folder / "k.npy", kernel);
  write_image(folder / "b.npy", at::conv2d(scene, kernel.view({1, 1, 9, 9})));
  write_image(folder / "c.npy", scene.slice(1, 4, -4).slice(2, 4, -4));
  const auto quality = [&](const std::string& options) {
    return shell(
               "ergon solve tv b.npy --operator blur:k.npy --noise 0.01 --clean c.npy -o x.npy "
               "--json " +
               options)
        .json()["psnr"]
        .get<double>();
  };
  EXPECT_GT(quality(""), std::max(27.0, quality("--boundary reflect") + 5));
}

TEST_F(ImageCommands, RefusesDamagedAndHugeImages) {
  const auto fault = [&](const std::string& bytes) {
    return refusal([&] { std::ignore = read_images(folder.write("bad.png", bytes)); });
  };
  const auto pixels = io::to_pixels(ramp(1, 40, 40));
  auto png = io::encode_png(pixels);
  const auto jpeg = io::encode_jpeg(pixels);
  EXPECT_THAT(fault(png.substr(0, png.size() - 20)), HasSubstr("bad.png is damaged"));
  EXPECT_THAT(fault(jpeg.substr(0, jpeg.size() - 20)), HasSubstr("bad.png is damaged"));

  png[17] = png[21] = 9;  // The width's and the height's second bytes, and then the header's CRC.
  const auto crc = arrow::internal::crc32(0, &png[12], 17);
  for (int i = 0; i < 4; ++i) png[29 + i] = static_cast<char>(crc >> (24 - 8 * i));
  EXPECT_THAT(fault(png), HasSubstr("declares 589864 by 589864 pixels"));
}

TEST_F(ImageCommands, TrainsOnAFolderAndRestores) {
  shell("mkdir -p in/more && echo text >in/notes.txt");
  write_image(folder / "in/a.png", ramp(1, 16, 20));
  write_image(folder / "in/more/b.jpg", ramp(3, 24, 16));
  const auto trained = shell("ergon train in -o m.pt --steps 2 --crop 8");
  ASSERT_EQ(trained.status, 0) << trained.err;
  EXPECT_THAT(trained.err,
              AllOf(HasSubstr("notes.txt"), HasSubstr("1 grey images are taken as colour")));
  EXPECT_EQ(shell("ergon eval m.pt in -o rows.csv --json").json()["rows"], 2);
  EXPECT_THAT(folder.read("rows.csv"), HasSubstr("more/b.jpg"));
  shell("ergon sample m.pt -n 4 -o grid.png");
  EXPECT_THAT(read_images(folder / "grid.png").images.at(0).sizes(), ElementsAre(3, 17, 17));

  write_image(folder / "clean.png", ramp(3, 16, 20));
  write_image(folder / "small.npy", at::avg_pool2d(ramp(3, 16, 20), 2));
  const std::string command =
      "ergon solve m.pt small.npy --operator downsample:2 --noise 0.01 --clean clean.png --json -o "
      "x.png";
  EXPECT_GT(shell(command).json()["psnr"], 35);
  const auto posterior = shell(command + " --posterior --draws 8 --report r.html").json();
  EXPECT_EQ(posterior["prior_weight"], shell(command + ".png").json()["prior_weight"]);
  EXPECT_NEAR(shell("ergon info m.pt --json").json()["coverage"], 0.9, 0.1);
  EXPECT_EQ(posterior["chains"]["draws"], 32);
  const auto chains = shell(command + ".png --posterior --draws 8 --sampler underdamped").json();
  EXPECT_EQ(chains["prior_weight"], 1);
  EXPECT_THAT(chains["notices"].dump(), HasSubstr("chains on it can go astray"));
  EXPECT_TRUE(
      (read_images(folder / "x_low.png").images[0] <= read_images(folder / "x_high.png").images[0])
          .all()
          .item<bool>());
  EXPECT_THAT(folder.read("r.html"),
              AllOf(HasSubstr("id=\"filters\""), HasSubstr("standard deviation"),
                    HasSubstr("The observation")));
  EXPECT_THAT(complaint("ergon solve m.pt in/a.png --noise 0.1 -o y.png"),
              HasSubstr("this one is grey"));
  EXPECT_THAT(complaint("ergon solve tv clean.png --noise 0.1 --operator mask:x.png -o x.png"),
              HasSubstr("also an input"));
}

TEST_F(ImageCommands, TakesAMaskOfAnyBrightnessAndAnyChannels) {
  write_image(folder / "a.png", ramp(1, 16, 16));
  const auto mask = (at::arange(256) % 3 > 0).to(at::kFloat).view({1, 16, 16});
  for (const auto& saved : {mask, mask / 255, mask.repeat({3, 1, 1})}) {
    write_image(folder / "mask.png", saved);
    EXPECT_GT(shell("ergon solve tv a.png --noise 0.01 --operator mask:mask.png --clean a.png -o "
                    "x.png --json")
                  .json()["psnr"],
              35);
  }
}

TEST_F(ImageCommands, ReadsLabelsInOrderOrByFileName) {
  const Images images{.images = std::vector(3, ramp(1, 8, 8)),
                      .notices = {},
                      .names = {"a.png", "b/b.png", "c.png"}};
  io::write_npy(folder / "hot.npy", at::eye(3).index_select(0, at::tensor({2, 0, 2})));
  EXPECT_THAT(read_labels(folder / "hot.npy", images), ElementsAre("2", "0", "2"));
  for (const auto* text :
       {"cat\ndog\ncat\n", "kind\r\ncat\r\ndog\r\ncat\r\n\r\n",
        "file;kind\nc.png;cat\nb.png;dog\na.png;cat\n",
        "dog,b/b.png\ncat,c.png\ncat,a.png\nowl,d.png\n", "id,label\nb,dog\na,cat\nc,cat\n",
        ",Class\n0,cat\n1,dog\n2,cat\n", "Our pets\nlabel\ncat\ndog\ncat\n",
        "Our pets,,\nowner,label,file\nx,dog,b.png\ny,cat,a.png\nz,cat,c.png\n"})
    EXPECT_THAT(read_labels(folder.write("labels.csv", text), images),
                ElementsAre("cat", "dog", "cat"))
        << text;
  EXPECT_THAT(read_labels(folder.write("labels.csv", "caf\u00e9\ncafe\u0301\nbar\n"), images),
              ElementsAre("caf\u00e9", "caf\u00e9", "bar"));
  for (const auto& own :
       {std::pair("id,label\n2,cat\n0,dog\n1,cat\n", "names files such as"),
        std::pair("a.png,x,cat\nb.png,y,dog\nc.png,z,cat\n", "call theirs `label`"),
        std::pair("cat\ndog\n", "has 2 labels, but there are 3 images"),
        std::pair("label\ncat\ndog\n", "has 2 labels"),
        std::pair("a.png,cat\nc.png,cat\n", "no label for"),
        std::pair("1,cat\n2,dog\n3,cat\n", "names files such as")})
    EXPECT_THAT(
        refusal([&] { std::ignore = read_labels(folder.write("labels.csv", own.first), images); }),
        HasSubstr(own.second));
}

TEST_F(ImageCommands, RefusesWhatLeavesAnOrderOrAScaleInDoubt) {
  const Images images{
      .images = std::vector(2, ramp(1, 8, 8)), .notices = {}, .names = {"10.png", "2.png"}};
  EXPECT_THAT(
      refusal([&] { std::ignore = read_labels(folder.write("labels.csv", "0\n1\n"), images); }),
      HasSubstr("after it by number"));
  EXPECT_THAT(read_labels(folder.write("labels.csv", ",file,label\n0,1.png,cat\n1,0.png,dog\n"),
                          {.images = images.images, .notices = {}, .names = {"0.png", "1.png"}}),
              ElementsAre("dog", "cat"));
  write_table(folder / "labels.parquet", {"size", "file", "label"},
              at::tensor({5.0, 2.0, 1.0, 6.0, 10.0, 0.0}).view({2, 3}));
  EXPECT_THAT(read_labels(folder / "labels.parquet", images), ElementsAre("0", "1"));
  write_image(folder / "sums.png", ramp(1, 16, 9));
  EXPECT_THAT(complaint("ergon solve tv sums.png --operator radon:9 --noise 0.1 -o x.png"),
              HasSubstr("lost the scale"));
  auto speck = at::zeros({32, 32});
  speck[9][9] = 1;
  write_image(folder / "most.png", (1 - speck).unsqueeze(0));
  const auto solving = [&](double scale) {
    io::write_npy(folder / "k.npy", scale * at::fft_fft2(speck));
    folder.write("k.npy", std::regex_replace(folder.read("k.npy"), std::regex("'<f8'"), "'<c8'"));
    return fmt::format("ergon solve tv k.npy --operator fourier:most.png -o x.png --noise {}",
                       scale / 100);
  };
  EXPECT_THAT(complaint(solving(1)), HasSubstr("must be orthonormal"));
  EXPECT_THAT(shell(solving(1e-5)).err, HasSubstr("reaches only"));
  const std::string posterior =
      "ergon solve tv sums.png --noise 0.1 -o x.png --posterior --level 0.99 --json";
  EXPECT_EQ(shell(posterior).json()["chains"]["draws"], 200);
  EXPECT_THAT(shell(posterior + " --draws 8").err, HasSubstr("hold only 93.9%"));
}

TEST_F(ImageCommands, DrawsAClassScoresAndReports) {
  io::write_npy(folder / "x.npy",
                (ramp(1, 8, 10) + at::rand({60, 8, 10}, seeded_generator(0))) / 2);
  io::write_npy(folder / "y.npy", at::arange(60, at::kDouble) % 2);
  ASSERT_EQ(shell("ergon train x.npy --labels y.npy -o m.pt --steps 5 --log log").status, 0);
  EXPECT_THAT(folder.read("log"), AllOf(HasSubstr("data_energy"), HasSubstr("sample_energy")));
  shell("ergon sample m.pt -n 3 --given label=1 -o drawn.npy");
  EXPECT_THAT(io::read_array(folder / "drawn.npy").values.sizes(), ElementsAre(3, 8, 10));
  EXPECT_THAT(complaint("ergon sample m.pt --given label=2 -o drawn.npy"),
              HasSubstr("no label \"2\""));
  shell("ergon eval m.pt x.npy -o rows.csv --map map.npy");
  EXPECT_THAT(folder.read("rows.csv"), HasSubstr(",anomaly\n"));
  EXPECT_NEAR(scalar(io::read_array(folder / "map.npy").values.mean()), 1, 0.2);
  shell("ergon report m.pt x.npy -o r.html");
  EXPECT_THAT(folder.read("r.html"),
              AllOf(HasSubstr("Samples of 1"), HasSubstr("The nearest of your images")));
}

TEST_F(ImageCommands, SaysWhenATableIsPixels) {
  auto generator = seeded_generator(0);
  const auto smooth = at::avg_pool2d(at::rand({100, 10, 10}, generator), 3, 1).flatten(1);
  io::write_npy(folder / "pixels.npy", smooth);
  io::write_npy(folder / "spectra.npy", at::randn({100, 64}, generator).cumsum(1));
  EXPECT_THAT(shell("ergon train pixels.npy -o m.pt --potential gaussian --steps 0").err,
              HasSubstr("pixels of 8 by 8 images"));
  EXPECT_THAT(shell("ergon train spectra.npy -o m.pt --potential gaussian --steps 0").err,
              Not(HasSubstr("pixels")));
}

TEST_F(ImageCommands, AFixedPriorHasNoPValue) {
  EXPECT_THAT(
      refusal([] { std::ignore = ImagePrior::fixed("tv").p_value(ramp(1, 8, 8).unsqueeze(0)); }),
      HasSubstr("no held-out images"));
}

TEST_F(ImageCommands, SolvesRowsByTheirColumnsNames) {
  folder.write("rows.csv", "a,b\n-1,-2\n1,2\n-1,2\n1,-2\n");
  shell("ergon fit normal rows.csv -o m.pt");
  folder.write("seen.csv", "b,a\n5,1\n");
  shell("ergon solve m.pt seen.csv --noise 1 -o x.csv");
  EXPECT_TRUE(near(read_table(folder / "x.csv").rows[0], at::tensor({0.5, 4.0}), 1e-6));
  folder.write("noise.csv", "b,a\n2,1\n");
  folder.write("mask.csv", "b,a\n1,0\n");
  shell("ergon solve m.pt seen.csv --noise noise.csv --operator mask:mask.csv -o x.csv");
  EXPECT_TRUE(near(read_table(folder / "x.csv").rows[0], at::tensor({0.0, 2.5}), 1e-6));
  folder.write("noise.csv", "b,aa\n2,1\n");
  EXPECT_THAT(complaint("ergon solve m.pt seen.csv --noise noise.csv -o x.csv"),
              HasSubstr("match only some"));
  EXPECT_THAT(complaint("ergon solve m.pt seen.csv --noise 1 -o x.xlsx"), HasSubstr("as .xlsx"));

  folder.write("sum.csv", "1,1\n");
  folder.write("total.csv", "total\n6\n");
  EXPECT_THAT(
      shell("ergon solve m.pt total.csv --operator matrix:sum.csv --noise 1 --posterior -o -").out,
      HasSubstr("a,b,a_std,b_std,a_low,b_low,a_high,b_high\n"));
}

}  // namespace
}  // namespace ergon::test
