# Each night, once the day's logs have arrived: counts their words, and then keeps the commonest.
apiVersion: howdah.dev/v1alpha1
kind: HadoopJob
metadata:
  name: nightly
spec:
  cluster: lake
  schedule:
    cron: 0 3 * * *
  steps:
    - name: count
      waitFor:
        paths: ["/logs/{{date}}/_SUCCESS"]
      example:
        name: wordcount
        args: ["/logs/{{date}}", "/counts/{{date}}"]
      retries:
        limit: 2
    - name: top
      after: [count]
      script: |
        howdah dfs -cat '/counts/{{date}}/part-*' | sort -k2,2nr | head -n 10 > top
        howdah dfs -put -f top /counts/{{date}}.top
