FROM node:22-slim
WORKDIR /app
COPY package.json package-lock.json ./
COPY vendor vendor
RUN npm ci --omit=dev --ignore-scripts --no-audit --no-fund
COPY src src
ENV NODE_ENV=production
USER 1000:1000
ENTRYPOINT ["node", "/app/node_modules/.bin/troupe"]
CMD ["run", "--controllers=src/controller.ts", "--group=my-operator"]
