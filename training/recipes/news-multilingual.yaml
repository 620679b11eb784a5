# The signals' weights for news in any language, from the backbone. The shipped checkpoint extends it.
backbone: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
revision: e8f8c211226b894fcb81acc59f3b34ba3efd5f42
digest: {language: auto, entities: rules}
tower: {max_tokens: 128}
signals: true
# No network trains, so all of the train split fits the weights.
held_out: 1
# Only the vectors say anything of two texts in different languages.
embeds_up_to: 32
# A small archive in a new language must teach its common words.
free_uses: 2
