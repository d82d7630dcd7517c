// Usage: tokenize TOKENIZER FILE. For each JSON string in the file, prints its ids and their text.
#include <fstream>
#include <iostream>

#include "ringtrain/io/json.h"
#include "ringtrain/tokenizer/find_tokenizer.h"

int main(int count, char** arguments) {
  using namespace ringtrain;
  if (count != 3) return exit_bad_input;
  const auto tokenizer = find_tokenizer(arguments[1]);
  std::ifstream file(arguments[2]);
  for (std::string line; std::getline(file, line);) {
    const std::vector<int32_t> ids = tokenizer->encode(Json::parse(line).get<std::string>());
    std::cout << to_text(Json::array({ids, tokenizer->decode(ids)})) << '\n';
  }
  return exit_done;
}
