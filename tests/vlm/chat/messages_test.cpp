#include <openssl/evp.h>
#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

std::string asking_about(const Json& part) {
  return Json::array({{{"role", "user"}, {"content", Json::array({part})}}}).dump();
}

Json image_url(const std::string& url) { return {{"type", "image_url"}, {"image_url", {{"url", url}}}}; }

std::vector<vlm::Part> parts_of(const Json& part, const vlm::MessageOptions& options = {.read_files = true}) {
  return std::get<std::vector<vlm::Part>>(vlm::parse_messages(asking_about(part), options).at(0).content);
}

bool is_wide_image(const std::vector<vlm::Part>& parts) {
  return parts.size() == 1 && cv::norm(std::get<cv::Mat>(parts[0]), wide_image()) == 0;
}

std::string base64(const std::string& bytes) {
  std::string digits(2 * bytes.size() + 4, '\0');
  digits.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(digits.data()),
                                reinterpret_cast<const unsigned char*>(bytes.data()), std::ssize(bytes)));
  return digits;
}

TEST(Messages, NameAnImageAsOpenAiAndTransformersDo) {
  const ScratchFolder folder;
  const std::string file = folder.write("a b.png", contents_of(vlm_data("wide.png")));
  const Json parts[] = {image_url(file),
                        image_url("file://" + file),
                        image_url("file://" + (folder / "a%20b.png").string()),
                        {{"type", "image_url"}, {"image_url", file}},
                        {{"type", "image"}, {"image", file}},
                        {{"type", "image"}, {"url", file}},
                        {{"type", "image"}, {"path", file}}};
  for (const Json& part : parts) {
    EXPECT_TRUE(is_wide_image(parts_of(part))) << part;
    EXPECT_THAT([&] { parts_of(part, {}); }, Refuses("may not name a file")) << part;
  }
}

TEST(Messages, HoldAnImageInBase64FromAnyEncoder) {
  // A PNG may have bytes after its end, so these lengths give each amount of padding.
  for (const char* extra : {"", "?", "??"}) {
    const std::string plain = base64(contents_of(vlm_data("wide.png")) + extra);
    std::string url_safe = plain.substr(0, plain.find('='));
    std::ranges::replace(url_safe, '+', '-');
    std::ranges::replace(url_safe, '/', '_');
    for (const std::string& digits : {plain, url_safe, std::string(plain).insert(76, "\r\n") + "\n"})
      EXPECT_TRUE(is_wide_image(parts_of(image_url("data:image/jpeg;base64," + digits), {})));
  }
}

Json data_part(const std::string& type, const std::filesystem::path& file) {
  return {{"type", type}, {type, {{"url", "data:;base64," + base64(contents_of(file))}}}};
}

std::vector<vlm::Message> with_copies(const Json& part, int count, const vlm::MessageOptions& options = {}) {
  const Json message = {{"role", "user"}, {"content", Json::array({part})}};
  return vlm::parse_messages(Json(count, message).dump(), options);
}

TEST(Messages, BoundThePixelsOfAllTheirImagesTogether) {
  const Json image = data_part("image_url", vlm_data("wide.png"));
  const auto pixels = static_cast<Index>(wide_image().total());
  EXPECT_EQ(with_copies(image, 3, {.max_pixels = 3 * pixels}).size(), 3);
  EXPECT_THAT([&] { with_copies(image, 3, {.max_pixels = 3 * pixels - 1}); },
              Refuses("the images before it leave of " + std::to_string(3 * pixels - 1)));
}

TEST(Messages, HoldAVideoThatGetsTheAnswerOfItsFile) {
  const char* file = POLYROPE_TEST_DATA "/video/b_frames.mp4";
  const Json video = data_part("video_url", file);
  const vlm::Model model = tiny_model("qwen2_5_vl");
  const vlm::Answer answer = model.generate(parts_of(video, {}), {.max_tokens = 3});
  const vlm::Answer expected = model.generate({vlm::Video{file}}, {.max_tokens = 3});
  EXPECT_EQ(answer.prompt_ids, expected.prompt_ids);
  EXPECT_EQ(answer.logprobs, expected.logprobs);
  EXPECT_THAT([&] { model.generate(parts_of(video, {.max_pixels = 2047})); },
              Refuses("the video: its frames are 64x32, past the limit of 2047"));
}

TEST(Messages, ShareOneVideosLimitsAmongThoseThatTheyHold) {
  Json video = data_part("video_url", POLYROPE_TEST_DATA "/video/slides.gif");
  const auto messages = with_copies(video, 4, {.video = {.total_tokens = 400}, .max_pixels = 8000});
  const VideoOptions last = std::get<vlm::Video>(std::get<2>(messages.at(3).content).at(0)).options;
  EXPECT_EQ(last.total_tokens, 100);
  EXPECT_EQ(last.max_decoded_pixels, 2'000'000);
  EXPECT_THAT([&] { with_copies(video, 17); }, Refuses("17 videos"));
  video["max_frames"] = 769;
  EXPECT_THAT([&] { with_copies(video, 1); }, Refuses("past the limit of 768"));
}

TEST(Messages, HaveStandardRolesInAnyLetterCase) {
  const auto messages =
      vlm::parse_messages(R"([{"role": " User ", "content": ""}, {"role": "Critic", "content": ""}])");
  EXPECT_EQ(messages.at(0).role, "user");
  EXPECT_EQ(messages.at(1).role, "Critic");
}

TEST(Messages, KeepEveryPageOfAnImageFile) {
  const std::string file = POLYROPE_TEST_DATA "/image/formats/pages.tif";
  ASSERT_GT(read_images(file).size(), 1);
  EXPECT_EQ(parts_of(image_url(file)).size(), read_images(file).size());
}

TEST(Messages, FollowOrRefuseAPartsSettings) {
  const auto video_with = [](const char* key, const Json& value) {
    const Json part = {{"type", "video"}, {"video", "a.mp4"}, {key, value}};
    return std::get<vlm::Video>(parts_of(part, {.read_files = true, .video = {.fps = 4}}).at(0)).options;
  };
  EXPECT_EQ(video_with("fps", 0.5).fps, 0.5);
  EXPECT_EQ(video_with("fps", nullptr).fps, 4);
  EXPECT_EQ(video_with("max_pixels", 256).max_pixels, 256);
  EXPECT_EQ(video_with("max_frames", 8.0).max_frames, 8);
  EXPECT_THAT([&] { video_with("video_start", 1); }, Refuses("\"video_start\" in a video part"));
  for (const Json& bad : {Json("8"), Json(0), Json(1.5), Json(1e30)})
    EXPECT_THAT([&] { video_with("max_frames", bad); }, Refuses("must be a whole number"));
  Json image = image_url(vlm_data("wide.png"));
  image["image_url"]["detail"] = "auto";
  EXPECT_TRUE(is_wide_image(parts_of(image)));
  image["image_url"]["max_pixels"] = 256;
  EXPECT_THAT([&] { parts_of(image); }, Refuses("\"max_pixels\" in an image part"));
}

TEST(Messages, AreRefusedWithTheirNumberAndTheCause) {
  Json crowded = {{"role", "user"}, {"content", "Hi"}};
  for (int key = 0; key < 2000; ++key) crowded[std::to_string(key)] = 0;
  const std::pair<std::string, const char*> cases[] = {
      {"[]", "expected a list of messages"},
      {R"([{"role": "user", "content": "Hi"}, "Hi"])", "message 2: a message must be an object"},
      {R"([{"role": "user", "content": 1}])", "\"content\" must be a string or a list"},
      {asking_about({{"type", "input_audio"}}), "input_audio is not supported"},
      {asking_about({{"type", "image"}}), "needs the key \"image\""},
      {asking_about(image_url("https://example.invalid/a.png")), "is not downloaded"},
      {asking_about(image_url("data:image/png,abc")), "must begin like"},
      {asking_about(image_url("data:image/png;base64,a*cd")), "not valid base64"},
      {asking_about(image_url("data:image/png;base64,aQ==aQ==")), "not valid base64"},
      {Json::array({crowded}).dump(), "2002 keys, past the limit"}};
  for (const auto& each : cases)
    EXPECT_THAT([&] { vlm::parse_messages(each.first, {.read_files = true}); }, Refuses(each.second));
}

TEST(Messages, ComeFromAFileOrAPipe) {
  const ScratchFolder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  const std::jthread writer(
      [&] { std::ofstream(folder / "pipe") << "\uFEFF[{\"role\": \"user\",\r\n\"content\": \"Hi\"}]\r\n"; });
  EXPECT_EQ(std::get<std::string>(vlm::read_messages(folder / "pipe").at(0).content), "Hi");
  EXPECT_THAT([&] { vlm::read_messages(folder / "absent"); }, Refuses("absent: No such file"));
  EXPECT_THAT([&] { vlm::read_messages(folder.path()); }, Refuses("Is a directory"));
}

TEST(TemplateSource, IsTakenOutOfAJsonFile) {
  const ScratchFolder folder;
  const auto read = [&](const char* name, const char* text) {
    return vlm::TemplateSource::read(folder.write(name, text)).jinja;
  };
  EXPECT_EQ(read("t.jinja", "{{ a }}"), "{{ a }}");
  EXPECT_EQ(read("t", "\uFEFF{\"chat_template\": \"{{ a }}\"}"), "{{ a }}");
  EXPECT_EQ(read("t.json", R"({"chat_template": [{"name": "default", "template": "{{ a }}"}]})"), "{{ a }}");
  EXPECT_THAT([&] { read("t.json", R"({"bos_token": "a"})"); }, Refuses("has no default template"));
  EXPECT_THAT([&] { read("t.JSON", R"({"chat_template": "a",})"); }, Refuses("not valid JSON"));
  EXPECT_THAT([&] { read("t.json", R"({"chat_template": [1]})"); }, Refuses("needs a name and a template"));
}

}  // namespace
}  // namespace polyrope::testing
