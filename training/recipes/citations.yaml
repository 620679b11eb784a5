extends: news
relation: citation
symmetric: false
