# The same for news-multilingual and news-zh. None of the sets is Chinese, so each set keeps its own language.
extends: finds.yaml
start_from: news-multilingual
held_out_sets:
  - tags-based-cooking
  - tags-chan-books
  - tags-cocinar
  - tags-dargo
  - tags-gnufmuffin
  - tags-ploeh
  - seealso-doka
  - seealso-suttas
  - seealso-wcag
  - duplicates-cooking
  - duplicates-english
  - duplicates-titanium
  - duplicates-xamarin
