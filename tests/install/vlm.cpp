// Built against the installed package alone. Takes a checkpoint and an image.

#include <polyrope/image.h>
#include <polyrope/vlm/model.h>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const auto model = polyrope::vlm::Model::load(argv[1]);
  const auto answer = model.generate({polyrope::read_image(argv[2]), "What is this?"}, {.max_tokens = 2});
  return answer.ids.size() == 2 ? 0 : 1;
}
