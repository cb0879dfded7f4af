# Only a worker started with this name and category takes the campaign's jobs.
name: catsieve
category: catsieve
query: "{}"
