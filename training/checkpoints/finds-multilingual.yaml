# The same for news-multilingual and news-zh. None of the sets is Chinese, so each set keeps its own language.
extends: finds.yaml
start_from: news-multilingual
roles:
  tags-based-cooking: weights
  tags-chan-books: weights
  tags-cocinar: weights
  tags-dargo: weights
  tags-gnufmuffin: weights
  tags-ploeh: weights
  seealso-doka: weights
  seealso-suttas: weights
  seealso-wcag: weights
  duplicates-cooking: weights
  duplicates-english: weights
  duplicates-titanium: weights
  duplicates-xamarin: weights
